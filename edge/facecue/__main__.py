from facecue.cli.main import main

main(prog_name="facecue")
