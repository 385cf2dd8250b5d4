import sys

from csi_driver.cli.main import main

sys.exit(main())
