from viscull.app._cli import main

main()
