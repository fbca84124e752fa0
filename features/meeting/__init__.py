"""The meeting file and the streams that it names, read to one dataset."""
