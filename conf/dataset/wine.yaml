# Chemistry of 178 wines of 3 cultivars (Forina and others, UCI), from scikit-learn.
kind: bundled
which: wine
scale: false
