"""The page of `rgbconv view`: a local server, and the files in page/ that draw its answers.

The page sends its whole state (state.py). The session turns that into options of `apply`
(session.py) and runs them (page_run.py). answers.py collects what the page shows of that run.
"""
