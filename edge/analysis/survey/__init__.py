"""The folder that `analyze -o` writes: tables, clips and a report."""
