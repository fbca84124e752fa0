"""The options of `conversation`, which `adapt` shares."""
