import os
import pickle
import subprocess
from functools import cache

_SERVER = """
import pickle, sys
from embreex.mesh_construction import TriangleMesh
from embreex.rtcore_scene import EmbreeScene

while sys.stdin.buffer.peek():
    settings, meshes, rays, options = pickle.load(sys.stdin.buffer)
    scene = EmbreeScene(**settings)
    for arrays in meshes:
        TriangleMesh(scene, *arrays)
    pickle.dump(scene.run(*rays, **options), sys.stdout.buffer)
    sys.stdout.flush()
"""


@cache
def _host():
    command = [os.environ["HOST_PYTHON"], "-I", "-c", _SERVER]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


class EmbreeScene:
    def __init__(self, **settings):
        self.settings, self.meshes = settings, []

    def run(self, *rays, **options):
        pickle.dump((self.settings, self.meshes, rays, options), _host().stdin)
        _host().stdin.flush()
        return pickle.load(_host().stdout)
