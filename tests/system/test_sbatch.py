"""sbatch, and the surroundings in which its script runs."""
import pytest

from lab import wait_for
from support import ALICE, UNTIL_GO, pids, shell, text_of, wait_for_text

pytest_plugins = ["local_labs"]


def output_of(lab, *arguments, **options):
    """Runs a job to its end."""
    job = lab.submit("--wait", *arguments, **options)
    return text_of(lab.home / f"slurm-{job}.out")


def test_a_script_gets_its_arguments_and_is_named_after_its_file(cluster):
    (cluster.home / "run.sh").write_text('#!/bin/bash\nprintf "[%s]" "$SLURM_JOB_NAME" "$@"\n')
    assert output_of(cluster, "./run.sh", "a b", "", "--mem=1") == "[run.sh][a b][][--mem=1]"


def test_a_script_may_come_from_standard_input_or_wrap(cluster):
    assert output_of(cluster, input="#!/bin/sh\necho $SLURM_JOB_NAME") == "sbatch\n"
    assert output_of(cluster, "--wrap", "echo $SLURM_JOB_NAME; echo oops >&2") == "wrap\noops\n"


def test_the_id_is_printed_in_slurms_words(cluster):
    words, job = cluster.out("sbatch", "--hold", "--wrap", "true").rsplit(" ", 1)
    assert (words, cluster.state(job)) == ("Submitted batch job", "PENDING")


def test_the_command_line_beats_the_environment_which_beats_the_script(cluster):
    script = "#!/bin/sh\n#SBATCH -J early\n#SBATCH -J 'in script' # a comment\necho $SLURM_JOB_NAME\n"
    variable = {"SBATCH_JOB_NAME": "variable"}
    assert output_of(cluster, input=script) == "in script\n"
    assert output_of(cluster, input=script, env=variable) == "variable\n"
    assert output_of(cluster, "-J", "option", input=script, env=variable) == "option\n"


def test_a_directive_that_does_not_count_gets_a_warning(cluster):
    done = cluster.run("sbatch", "--hold", input="#!/bin/sh\n #SBATCH -J a\ntrue\n#SBATCH -J b\n")
    assert "line 2 is ignored" in done.stderr and "line 4 is ignored" in done.stderr
    assert cluster.out("squeue", "-h", "-o", "%j") == "sbatch"


@pytest.mark.parametrize("script", [
    "#!/bin/sh\r\n#SBATCH -J named\r\necho $SLURM_JOB_NAME\r\n",
    "\ufeff#!/bin/sh\n#SBATCH -J named\necho $SLURM_JOB_NAME\n",
    "#!/bin/sh\n#SBATCH -J named\r\necho $SLURM_JOB_NAME\r\n",
    "#!/bin/sh\r#SBATCH -J named\recho $SLURM_JOB_NAME\r",
    "\n#!/bin/sh\n#SBATCH\u00a0\u2013job-name=\u201cnamed\u201d\necho $SLURM_JOB_NAME",
], ids=["crlf", "bom", "mixed", "cr", "pasted"])
def test_a_script_from_another_editor_means_the_same(cluster, script):
    job = cluster.submit("--wait", input=script)
    assert (cluster.home / f"slurm-{job}.out").read_bytes() == b"named\n"


def test_binary_data_after_a_script_is_kept(cluster):
    job = cluster.submit("--wait", input='#!/bin/sh\nexec tail -n +3 "$0"\na\r\n\0b\r\n')
    assert (cluster.home / f"slurm-{job}.out").read_bytes() == b"a\r\n\0b\r\n"


def test_streams_go_to_the_files_that_the_patterns_name(cluster):
    (cluster.home / "sub").mkdir()
    (cluster.home / "sub/in").write_text("fed\n")
    job = cluster.submit("-W", "-w", "n2", "-J", "x", "-D", "sub", "-i", "in", "-o", "%x-%5j-%N-%u-%%-%q",
                         "-e", "%j.err", "--wrap", "cat; pwd >&2")
    assert text_of(cluster.home / f"sub/x-{int(job):05}-n2-root-%-%q") == "fed\n"
    assert text_of(cluster.home / f"sub/{job}.err") == f"{cluster.home}/sub\n"


@pytest.mark.parametrize("command, status", [("true", 0), ("exit 7", 7), ("kill -9 $$", 1)])
def test_wait_exits_with_the_jobs_status(cluster, command, status):
    job = cluster.submit("--wait", "--wrap", command, status=status)
    assert cluster.state(job) == ("FAILED" if status else "COMPLETED")


@pytest.mark.parametrize("export, seen", [
    ("ALL", "1 2 -"), ("NONE", "- - -"), ("A,C=3", "1 - 3"), ("ALL,B=4", "1 4 -"),
])
def test_export_chooses_the_environment(cluster, export, seen):
    assert output_of(cluster, f"--export={export}", "--wrap", "echo ${A--} ${B--} ${C--}",
                     env={"A": "1", "B": "2"}) == seen + "\n"


def test_odd_bytes_in_the_environment_and_arguments_arrive(cluster):
    odd = "line\nbreak\t\x01=\"\\ \udcff\udcfe é"
    script = '#!/bin/sh\nprintf %s "$ODD" "$1"'
    assert output_of(cluster, "/dev/stdin", odd, input=script, env={"ODD": odd}) == odd * 2


def test_a_job_sees_only_the_gpus_that_it_was_given(cluster):
    show = ["--wrap", "echo ${CUDA_VISIBLE_DEVICES-none}"]
    assert output_of(cluster, *show, env={"CUDA_VISIBLE_DEVICES": "5"}) == "none\n"
    assert output_of(cluster, "--gres=gpu:2", *show) == "0,1\n"


def test_the_umask_is_the_submitters(cluster):
    shell(cluster, "umask 027; sbatch --wait -o out --wrap umask")
    assert text_of(cluster.home / "out") == "0027\n"
    assert (cluster.home / "out").stat().st_mode & 0o777 == 0o640


def test_output_is_opened_as_the_user_and_a_refusal_says_why(cluster):
    (cluster.home / "roots").write_text("precious")
    (cluster.home / "link").symlink_to("roots")
    for path, cause in [("link", "Permission denied"), ("nowhere/out", "No such file")]:
        done = cluster.run("sbatch", "-W", "--parsable", "-o", path, "--wrap", "id", uid=ALICE, status=1)
        assert path in done.stderr and cause in done.stderr
        assert cause in cluster.out("squeue", "-t", "all", "-j", done.stdout.strip())
    assert text_of(cluster.home / "roots") == "precious"


def test_a_missing_interpreter_is_named_as_the_cause(cluster):
    assert "#! line" in output_of(cluster, input="#!/no/such/shell\n", status=2)


@pytest.mark.parametrize("start", [["sbatch", "-W", "-o", "out", "--wrap", 'exec sh "$PWD/look"'],
                                   ["sh", "-c", "srun sh look >out"]], ids=["sbatch", "srun"])
def test_a_job_keeps_nothing_of_roots(cluster, start):
    (cluster.home / "look").write_text("exec awk '/^(Uid|Gid|Groups|CapPrm|CapEff|SigBlk|SigIgn):/ "
                                       "{ $1 = $1; print } END { system(\"ls /proc/self/fd\") }' "
                                       "</proc/$$/status")
    cluster.run(*start, uid=ALICE)
    ids, none = f" {ALICE}" * 4, "0" * 16
    # Descriptor 3 is the folder that ls reads.
    # posix_spawn() leaves the C library's own two signals ignored.
    assert text_of(cluster.home / "out").replace("0000000180000000", none).splitlines() == [
        f"Uid:{ids}", f"Gid:{ids}", f"Groups: {ALICE}", f"SigBlk: {none}", f"SigIgn: {none}",
        f"CapPrm: {none}", f"CapEff: {none}", "0", "1", "2", "3"]


def test_a_job_has_its_users_name_home_and_groups(pair):
    (pair.dir / "passwd").write_text(f"root:x:0:0::/root:/bin/sh\nalice:x:{ALICE}:{ALICE}::/home/a:/bin/sh\n")
    (pair.dir / "group").write_text(f"alice:x:{ALICE}:\nlab:x:5001:alice\nother:x:5002:\nhpc:x:5003:alice\n")
    shell(pair, "for name in passwd group; do mount --bind ../$name /etc/$name; done")
    assert output_of(pair, "--export=NONE", "--wrap", "id -G; echo $USER $HOME",
                     uid=ALICE) == f"{ALICE} 5001 5003\nalice /home/a\n"


def test_a_job_that_asks_for_much_memory_lands_on_the_large_node(cluster):
    assert output_of(cluster, "--mem=500G", "--wrap", "hostname") == "n4\n"


def test_a_job_may_submit_another(cluster):
    (cluster.home / "inner").write_text("#!/bin/sh\necho $(id -u) $SLURM_JOB_NAME ${SLURM_NTASKS-none}")
    output_of(cluster, "-n2", "--wrap", "sbatch -W -o out inner", uid=ALICE)
    assert text_of(cluster.home / "out") == f"{ALICE} inner none\n"


@pytest.mark.parametrize("cancel", [False, True], ids=["ended", "cancelled"])
def test_nothing_is_left_of_a_job_that_forked_twice(cluster, cancel):
    job = cluster.submit("--wrap", f"(setsid sleep 7001 &); {UNTIL_GO}", uid=ALICE)
    wait_for(lambda: pids(cluster, "-fx", "sleep 7001"), "the stray process")
    cluster.run(*(["scancel", job] if cancel else ["touch", "go"]))
    cluster.wait_for_state(job, "CANCELLED" if cancel else "COMPLETED")
    assert not pids(cluster, "-u", ALICE)
    wait_for(lambda: not list(cluster.dir.glob("nodes/*/steps/*")), "the spool to be empty")


def test_a_cancelled_job_is_told_and_its_output_says_so(cluster):
    job = cluster.submit("-o", "out", "--wrap", f"trap 'echo tidied; exit' TERM; echo ready; {UNTIL_GO}")
    wait_for_text(cluster.home / "out", "ready")
    cluster.run("scancel", job)
    cluster.wait_for_state(job, "CANCELLED")
    assert f"*** JOB {job} ON n1 CANCELLED AT" in text_of(cluster.home / "out")
    assert "tidied" in text_of(cluster.home / "out")


@pytest.mark.parametrize("arguments, script, status, cause", [
    (["--walltime=1"], "", 255, "unrecognized option '--walltime=1'"),
    (["--time=soon"], "", 255, "Invalid --time specification"),
    (["--mem=lots"], "", 255, "Invalid --mem specification"),
    (["-n", "0"], "", 255, "Invalid --ntasks specification"),
    (["-p"], "", 255, "'-p' needs a value"),
    (["--mem=1G"], "#!/bin/sh\n#SBATCH --mem-per-cpu=1G\n", 255, "mutually exclusive"),
    ([], "#!/bin/sh\n#SBATCH -J a b\n", 255, "Invalid directive found in batch script: b"),
    ([], "#!/bin/sh\n#SBATCH -J 'a\n", 255, "line 2: a quote is not closed"),
    (["absent.sh"], "", 1, "Unable to open file absent.sh"),
    ([], "\n", 1, "Batch script is empty"),
    ([], "\udcff\udcfe#\0!\0", 1, "UTF-16"),
    (["-p", "nope"], "#!/bin/sh\n", 1, "invalid partition specified: nope"),
    (["-w", "n9"], "#!/bin/sh\n", 1, "n9"),
    (["--mem=2T"], "#!/bin/sh\n", 1, "1024000M of memory"),
])
def test_a_bad_submission_is_refused_with_the_cause(cluster, arguments, script, status, cause):
    done = cluster.run("sbatch", *arguments, input=script, status=status)
    assert cause in done.stderr and not done.stdout
