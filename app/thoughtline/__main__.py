from thoughtline.cli import main

main()
