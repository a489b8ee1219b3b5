# The colors of 273,280 pixels of a photo (danielbuechele, CC BY 2.0), from scikit-learn.
kind: bundled
which: china  # or flower
k: 16
