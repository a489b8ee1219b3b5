# A table or a query in your own database. A column is a name, or an index from 0.
kind: sql
url: null  # required: a SQLAlchemy URL, such as sqlite:///data.db or postgresql://user@host/db
table: null  # a table or view, also as schema.name
query: null  # a single SELECT, instead of table
label: null  # the column of true classes
id: null  # the column or columns that order the rows; by default the primary key, [] for none
columns: null  # the features; by default every numeric column
exclude: []  # columns that are not features
scale: false  # give each feature mean 0 and variance 1
dropna: false  # drop rows with a NULL or a non-numeric value, instead of failing
missing: null  # additional values that mark a missing value, such as [-999]
