import subprocess

import tenq


def test_the_module_and_the_command_have_one_version(command):
    assert tenq.__version__ in subprocess.check_output([command, "--version"], text=True)
