from whenfit.cli import main

main()
