# SIPU, downloaded: 5,250 points in 35 clusters (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/a2.data.gz
sha256: cd2c541fa80064119e59d3a386fbb46c8c5e290da1b54be5471a08695a2179f7
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/a2.labels0.gz
label_sha256: 9c4857d21c7f97d7b05d5d93fbb24e91c60712c1c5e26cc2e960d2416844f393
public: true
k: 35
best_known: {35: 2.0286737e+10}
