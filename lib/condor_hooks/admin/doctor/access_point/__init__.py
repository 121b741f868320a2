"""The checks of what runs on an access point. They come with the tools' half."""

from . import autosize, causes, trigger

CHECKS = (*trigger.CHECKS, *autosize.CHECKS, *causes.CHECKS)
