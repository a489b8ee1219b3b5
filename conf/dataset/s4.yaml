# SIPU, downloaded: 5,000 points in 15 clusters with strong overlap (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s4.data.gz
sha256: 53320cc3e9b044bcc89b52ab65d20b88fa8aae40c51f887e96f505992dfb449b
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s4.labels0.gz
label_sha256: ffc32b730a434f9c7a973fdfb9a79c3f6f8be4cbcc2484478f84707b0ab59418
public: true
k: 15
best_known: {15: 1.5703148e+13}
