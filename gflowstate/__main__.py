from gflowstate.cli import main

main()
