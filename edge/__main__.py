from edge.cli.main import main

main(prog_name="forest-edge")
