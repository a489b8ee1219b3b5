# SIPU, downloaded: 3,000 points in 20 clusters (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/a1.data.gz
sha256: 78fa5df93f95249e58e3ec7408c9889d738da4d1da89813ed2dee3c7b5a713c4
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/a1.labels0.gz
label_sha256: 991542b1d7753c070b868b682227c50fe7c7d1cb37fd692e04beaeebb8dc3281
public: true
k: 20
best_known: {20: 1.2146258e+10}
