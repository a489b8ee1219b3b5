# SIPU, downloaded: 5,000 points in 15 clusters with some overlap (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s2.data.gz
sha256: 2851b54c760ccabca735d733a6ba5f934b367315462641b461f4fb5a30004596
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s2.labels0.gz
label_sha256: 31aeb544430e3571556d2e9d514cea4ea7ae9bf8d6867052b06bd7f4af7a5161
public: true
k: 15
best_known: {15: 1.3279109e+13}
