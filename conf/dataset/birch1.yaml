# SIPU, downloaded: 100,000 points in 100 clusters on a grid (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/birch1.data.gz
sha256: ea519ed9d896ef54ff0d1acae0298bc859915610057825ac796c078b8c2724c1
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/birch1.labels0.gz
label_sha256: 989283c30436b8be9c1fc6a6bcf897abdb8b9b5627c9852fec1b8517bde499f1
public: true
k: 100
best_known: {100: 9.2772858e+13}
