# SIPU, downloaded: 5,000 points in 15 clusters with little overlap (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s1.data.gz
sha256: 1c98ce81861d49302dab5f62f7f167a66707f868a6ba4d1ad45254b0df76ad15
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/s1.labels0.gz
label_sha256: b583261e516f8178987455be18a07891e7995f25e1cae138c0b8b2d0b66e43dd
public: true
k: 15
best_known: {15: 8.9176156e+12}
