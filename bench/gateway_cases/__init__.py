"""The cases of suites/gateway.py. Each prints its table, and gives the targets that it missed."""
