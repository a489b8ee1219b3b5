# Lloyd's algorithm in C. Build it with: cc -O2 -o lloyd lloyd.c
command: [./lloyd, "{data}", "{centers}", "{output}", "{max_iter}", "{tol}"]
ignores: [threads, dtype]
