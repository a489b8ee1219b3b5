# R's kmeans as a kbench backend.
#
#     Rscript kmeans.R DATA CENTERS OUTPUT MAX_ITER ALGORITHM

Sys.setenv(LANGUAGE = "en")  # An error is recognized by its message.
invisible(compiler::enableJIT(0))  # Compiling this script would be part of the timed call.
arguments <- commandArgs(trailingOnly = TRUE)

read_matrix <- function(path) {
  as.matrix(read.csv(path, header = FALSE, colClasses = "numeric"))
}

X <- read_matrix(arguments[1])
centers <- read_matrix(arguments[2])
max_iter <- as.integer(arguments[4])
algorithm <- arguments[5]

# kmeans takes a 1 x 1 matrix for a number of clusters. With one cluster the start does not matter.
if (nrow(centers) == 1) centers <- 1
# Hartigan-Wong requires fewer centers than rows.
if (NROW(centers) == nrow(X)) algorithm <- "Lloyd"
# kmeans refuses equal centers. A duplicate would get no rows, so it keeps its position.
is_distinct <- !duplicated(centers)
distinct_centers <- if (is.matrix(centers)) centers[is_distinct, , drop = FALSE] else centers

run_kmeans <- function(X, centers, max_iter) {
  suppressWarnings(kmeans(X, centers, iter.max = max_iter, algorithm = algorithm))
}

report_unsupported <- function(error) {
  if (!grepl("empty cluster", conditionMessage(error))) stop(error)
  cat('{"unsupported": "Hartigan-Wong refuses an initial center that is nearest to no row"}\n')
  quit()
}

# The first call loads the code of kmeans, which takes longer than a small fit.
invisible(run_kmeans(matrix(c(0, 1, 5, 6)), matrix(c(0, 6)), 1))
start_time <- Sys.time()
model <- tryCatch(run_kmeans(X, distinct_centers, max_iter), error = report_unsupported)
seconds <- as.numeric(Sys.time() - start_time, units = "secs")

# An empty cluster has NaN as its center, so it keeps its initial one.
final_centers <- matrix(centers, NROW(centers), ncol(X))
is_filled <- model$size > 0
final_centers[which(is_distinct)[is_filled], ] <- model$centers[is_filled, ]
format_row <- function(row) paste(sprintf("%.17g", row), collapse = ",")
writeLines(apply(final_centers, 1, format_row), arguments[3])
# Without convergence, iter is max_iter + 1.
cat(sprintf('{"time_s": %.6f, "n_iter": %d}\n', seconds, min(model$iter, max_iter)))
