"""Changes files directly in the folder, and looks at them through the mount, which is here."""

import mmap
import os
import sys
import threading
import time

FOLDER = sys.argv[1]


def read(path):
    with open(path, "rb") as file:
        return file.read()


def write(name, data, mode="wb"):
    with open(f"{FOLDER}/{name}", mode) as file:
        file.write(data)


def cache(name):
    """Leaves the file on the card and in the page cache, with nothing to make it doubtful."""
    time.sleep(0.03)
    read(name)
    return read(name)


def names_come_and_go():
    assert not os.path.exists("a") and not os.listdir(".")
    write("a", b"one")
    assert cache("a") == b"one" and os.listdir(".") == ["a"]
    os.unlink(f"{FOLDER}/a")
    assert not os.path.exists("a")
    os.makedirs(f"{FOLDER}/a/b")  # which may get the file's number
    assert os.listdir("a") == ["b"]
    os.rename(f"{FOLDER}/a", f"{FOLDER}/c")
    assert os.listdir("c") == ["b"] and not os.path.exists("a")
    for target in "one", "two":
        os.symlink(target, f"{FOLDER}/link")
        assert os.readlink("link") == target
        os.unlink(f"{FOLDER}/link")


def rewrites_of_one_size():
    for turn in range(300):
        write("f", b"%06d" % turn * 1000, "r+b" if turn else "wb")
        assert read("f") == b"%06d" % turn * 1000


def a_rewrite_that_keeps_the_mtime():
    write("f", b"a" * 300_000)
    before = os.stat(f"{FOLDER}/f")
    cache("f")
    write("f", b"b" * 300_000, "r+b")
    os.utime(f"{FOLDER}/f", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read("f") == b"b" * 300_000


def a_mapping_that_stays():
    write("f", b"a" * 8192)
    with open(f"{FOLDER}/f", "r+b") as file:
        memory = mmap.mmap(file.fileno(), 0)
    for letter in b"bcd":
        memory[0] = letter
        assert cache("f")[0] == letter
    memory.close()


def a_mapping_that_comes_and_goes():
    write("f", b"a" * 8192)
    cache("f")
    with open(f"{FOLDER}/f", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        memory[0] = memory[1] + 1
    assert read("f")[:2] == b"ba"


def a_file_that_grows_and_shrinks_under_a_reader():
    write("f", b"a" * 100)
    with open("f", "rb", buffering=0) as reader:
        assert reader.read() == b"a" * 100
        write("f", b"b" * 200_000, "ab")
        assert reader.read(50) == b"b" * 50
        os.truncate(f"{FOLDER}/f", 10)
        assert read("f") == b"a" * 10 and not os.pread(reader.fileno(), 10, 150_000)


def a_change_beside_a_writer():
    with open("g", "w+b", buffering=0) as writer:
        writer.write(b"a" * 8192)
        cache("g")
        write("g", b"b", "r+b")
        assert read("g")[:2] == b"ba"


def appends_from_both_sides():
    with open("log", "ab", buffering=0) as ours:
        for _ in range(50):
            ours.write(b"ours\n")
            write("log", b"theirs\n", "ab")
    assert read("log") == read(f"{FOLDER}/log") == b"ours\ntheirs\n" * 50


def a_name_that_keeps_being_replaced():
    done = threading.Event()

    def replace():
        while not done.is_set():
            for letter in b"x", b"y":
                write("new", letter * 5000)
                os.rename(f"{FOLDER}/new", f"{FOLDER}/h")

    write("h", b"x" * 5000)
    thread = threading.Thread(target=replace)
    thread.start()
    try:
        assert {read("h") for _ in range(500)} <= {b"x" * 5000, b"y" * 5000}
    finally:
        done.set()
        thread.join()


names_come_and_go()
rewrites_of_one_size()
a_rewrite_that_keeps_the_mtime()
a_mapping_that_stays()
a_mapping_that_comes_and_goes()
a_file_that_grows_and_shrinks_under_a_reader()
a_change_beside_a_writer()
appends_from_both_sides()
a_name_that_keeps_being_replaced()
