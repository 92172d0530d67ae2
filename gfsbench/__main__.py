from gfsbench.cli import main

main()
