# Your own file: CSV or other text, Parquet, xlsx, ARFF, NumPy, HDF5, .fvecs, or a sparse matrix.
# A column is a name, or an index from 0; -1 is the last.
kind: file
path: null  # required: a file, a glob, a directory of Parquet parts, or an http(s) URL
label: null  # the true classes: a column, or a second file with one label per row
id: null  # the column or columns that identify a row; never features
columns: null  # the features; by default every numeric column
exclude: []  # columns that are not features
scale: false  # give each feature mean 0 and variance 1
dropna: false  # drop rows with a missing or non-numeric value, instead of failing
missing: null  # values that mark a missing value, such as [-999]; [] keeps NA as a class
sample: null  # use a random sample of this many rows
holdout: null  # the fraction of the rows that is scored but not fitted
seed: 0  # of sample and holdout
public: false  # whether scatter plots may be uploaded to a remote MLflow store

# Required for a URL:
sha256: null  # the checksum of path
label_sha256: null  # the checksum of a labels file

# For a file whose format is ambiguous:
header: null  # true or false: whether the columns have names
skip: []  # the lines to skip, numbered from 1
footer: null  # the number of rows to skip at the end; 0 keeps a row that looks like totals
sep: null  # comma, semicolon, tab, pipe, space or whitespace
decimal: null  # point or comma
thousands: null  # comma, point, space or apostrophe
encoding: utf-8
sheet: null  # of a workbook
array: null  # of an .npz or an HDF5 file
