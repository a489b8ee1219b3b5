"""The names of the files in a sweep's output directory."""

# The record of the sweep.
MANIFEST_NAME = "sweep.json"
JOURNAL_NAME = "journal.jsonl"
SAMPLES_NAME = "samples.json"
CONFIG_NAME = "config.yaml"
ENVIRONMENT_NAME = "environment.json"

# The outputs that are rebuilt from the record.
RESULTS_NAME = "results.csv"
RANKING_NAME = "ranking.csv"
REPORT_NAME = "report.html"
BACKEND_OUTPUT_NAME = "backend-output.txt"

# Lists the files that kbench wrote, which are the only ones that it replaces or deletes.
FILE_INDEX_NAME = "kbench-files.txt"

SWEEP_FILE_NAMES = (
    MANIFEST_NAME,
    JOURNAL_NAME,
    SAMPLES_NAME,
    CONFIG_NAME,
    ENVIRONMENT_NAME,
    RESULTS_NAME,
    REPORT_NAME,
    BACKEND_OUTPUT_NAME,
)
