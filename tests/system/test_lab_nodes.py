"""What jobs find on a lab's local nodes."""
pytest_plugins = ["local_labs"]


def test_nodes_resolve_each_other_and_the_head_node(cluster):
    addresses = {name: node["address"] for name, node in cluster.nodes().items()}
    lines = cluster.out("srun", "-w", "n2", "getent", "hosts", "head", *addresses).splitlines()
    assert [line.split()[0] for line in lines] == ["10.77.0.1", *addresses.values()]


def test_a_bare_path_finds_drovers_commands_and_no_real_slurms(cluster):
    script = "command -v sinfo; sinfo -V; [ ! -e /usr/bin/sinfo ] || /usr/bin/sinfo -V"
    path, *versions = cluster.out("srun", "env", "-i", "PATH=/usr/local/bin:/usr/bin:/bin", "sh", "-ec",
                                  script).splitlines()
    assert path == "/usr/local/bin/sinfo" and set(versions) == {cluster.out("sinfo", "-V")}
