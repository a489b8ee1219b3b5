# Cell nuclei of 569 benign or malignant tumors (Wolberg and others, UCI), from scikit-learn.
kind: bundled
which: breast_cancer
scale: false
