# SIPU, downloaded: 7,500 points in 50 clusters (Fränti and Sieranoja, 2018).
kind: file
path: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/a3.data.gz
sha256: f6f9d0fc400876d11e495b80f2e4be9a030a89425ddd7437a83d7274d40dd3da
label: https://raw.githubusercontent.com/gagolews/clustering-data-v1/27ac73a6fd331fb18181419838d2e753dd1b5f80/sipu/a3.labels0.gz
label_sha256: 8f5c7bfca7c7de8d296563f41778f6ec828585e22ac8bb92ed92be4f53922afa
public: true
k: 50
best_known: {50: 2.8937415e+10}
