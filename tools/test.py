#!/usr/bin/env python
"""The same as `mmseg-hess test`."""

import runpy
import sys

if __name__ == '__main__':
    sys.argv[:1] = ['mmseg-hess', 'test']
    runpy.run_module('mmseg_hess')
