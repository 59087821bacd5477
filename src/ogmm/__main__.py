"""`python -m ogmm`."""

from ogmm.cli import main

main()
