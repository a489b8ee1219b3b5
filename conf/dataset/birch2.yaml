# SIPU, downloaded: 100,000 points in 100 clusters on a sine curve (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/birch2.data.gz
sha256: 29c5e53b5ef35b0e6e7723a3e6969cf57164bd03c44ac0130c56b018cc6a8043
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/birch2.labels0.gz
label_sha256: 8303794b92c44978a9435d642bbd6d4582d1e2b1b589471b5c9b45ea4d1b25fb
public: true
k: 100
best_known: {100: 4.567245e+11}
