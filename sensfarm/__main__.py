from sensfarm.cli import main

main()
