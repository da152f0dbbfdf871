from rtdefocus.cli import main

main()
