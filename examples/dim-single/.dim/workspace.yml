# This project needs no network. The Git host is in reach all the same.
egress: none
