# SIPU, downloaded: 5,000 points in 15 clusters with more overlap (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s3.data.gz
sha256: 013f2299e3d3cd5c59aa24884bd99a24006aad285b870cd5ee03dd626ceae00b
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s3.labels0.gz
label_sha256: 41761cdb8f63777dc08e0b7536aa6a8a814f9e354ae31f70961a29101bfbc641
public: true
k: 15
best_known: {15: 1.6889572e+13}
