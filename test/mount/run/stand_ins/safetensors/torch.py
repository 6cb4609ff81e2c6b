from safetensors import safe_open


def load_file(filename, device="cpu", *, backend="mmap"):
    with safe_open(filename, framework="pt", device=device, backend=backend) as file:
        return file.get_tensors()
