# Measurements of 150 iris flowers of 3 species (Anderson; Fisher, 1936), from scikit-learn.
kind: bundled
which: iris
scale: false
