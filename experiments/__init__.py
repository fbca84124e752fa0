"""The two pipelines, their summaries and reports, and the command line."""
