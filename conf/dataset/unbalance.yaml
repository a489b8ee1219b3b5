# SIPU, downloaded: 6,500 points in 3 dense and 5 sparse clusters (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/unbalance.data.gz
sha256: 8fbc2ea0b2a7e569918d6083790838080671fbd00b51f8fb90c0fd43044284bb
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/unbalance.labels0.gz
label_sha256: 3f2f56e71f0037c2d6fa3c65974d49532909bf588e471bbc4bd1c71119f6ffd6
public: true
k: 8
best_known: {8: 2.1449206e+11}
