#!/usr/bin/env python
"""The same as `mmseg-hess test`."""

import sys

from mmseg_hess.cli import main

if __name__ == '__main__':
    main(['test', *sys.argv[1:]])
