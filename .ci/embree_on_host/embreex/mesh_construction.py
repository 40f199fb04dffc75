class TriangleMesh:
    def __init__(self, scene, *arrays):
        scene.meshes.append(arrays)
