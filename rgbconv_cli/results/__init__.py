"""The kinds of result that a layer gives, and how each of them is drawn and written."""
