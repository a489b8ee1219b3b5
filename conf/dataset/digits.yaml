# 1,797 handwritten digits of 8 x 8 pixels (Alpaydin and Kaynak, UCI), from scikit-learn.
kind: bundled
which: digits
scale: false
