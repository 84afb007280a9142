/* CPU quotas, read from mock cgroup folders. */
#include "io/folder.h"
#include "sched/thread.h"

#include <sched.h>
#include <sys/stat.h>

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

/* Makes the folders on the way. */
static void save_text(const char *path, const char *text) {
    char folder[128] = "";
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));)
        mkdir(memcpy(folder, path, (size_t)(slash - path)), 0700);
    save_blob(path, (blob){(char *)text, strlen(text)});
}

static void assert_quota(const char *membership, double cores) {
    save_text("membership", membership);
    double quota = tq_cgroup_quota("membership", "root");
    if (quota != cores)
        fail_msg("a quota of %g, not %g, for %s", quota, cores, membership);
}

TEST(version_2_states_quota_and_period_in_one_file) {
    save_text("root/job/cpu.max", "50000 100000\n");
    assert_quota("0::/job\n", 0.5);
    save_text("root/job/cpu.max", "100000 100000\n");
    assert_quota("0::/job\n", 1);
    save_text("root/job/cpu.max", "30000 20000\n");
    assert_quota("0::/job\n", 1.5);
    save_text("root/job/cpu.max", "max 100000\n");
    assert_quota("0::/job\n", HUGE_VAL);
}

TEST(version_1_states_them_in_two) {
    const char *membership = "5:cpuset:/other\n4:cpu,cpuacct:/job\n1:name=systemd:/other\n0::/\n";
    save_text("root/cpu/other/cpu.cfs_period_us", "100000\n");
    save_text("root/cpu/other/cpu.cfs_quota_us", "1000\n");
    save_text("root/cpu/job/cpu.cfs_period_us", "100000\n");
    save_text("root/cpu/job/cpu.cfs_quota_us", "50000\n");
    assert_quota(membership, 0.5);
    save_text("root/cpu/job/cpu.cfs_quota_us", "100000\n");
    assert_quota(membership, 1);
    save_text("root/cpu/job/cpu.cfs_quota_us", "150000\n");
    assert_quota(membership, 1.5);
    assert_quota("4:cpuacct,cpu:/job\n", 1.5);
    save_text("root/cpu/job/cpu.cfs_quota_us", "-1\n");
    assert_quota(membership, HUGE_VAL);
}

TEST(the_tightest_of_nested_groups_counts) {
    save_text("root/pod/cpu.max", "150000 100000\n");
    save_text("root/pod/box:1/cpu.max", "max 100000\n");
    save_text("root/pod/box:1/job/cpu.max", "400000 100000\n");
    assert_quota("0::/pod/box:1/job\n", 1.5);
    save_text("root/pod/box:1/job/cpu.max", "50000 100000\n");
    assert_quota("0::/pod/box:1/job\n", 0.5);
    assert_quota("0::/pod/box:1\n", 1.5);
}

TEST(a_container_has_its_own_group_as_the_root) {
    save_text("root/cpu/cpu.cfs_period_us", "100000\n");
    save_text("root/cpu/cpu.cfs_quota_us", "50000\n");
    assert_quota("4:cpu,cpuacct:/as/the/host/names/it\n", 0.5);
    save_text("root/cpu.max", "150000 100000\n");
    assert_quota("0::/\n", 1.5);
}

TEST(what_is_missing_or_garbled_sets_no_limit) {
    assert_true(tq_cgroup_quota("absent", "root") == HUGE_VAL);
    assert_quota("0::/job\n", HUGE_VAL);
    save_text("root/cpu.max", "50000 0\n");
    assert_quota("0::/\n", HUGE_VAL);
    save_text("root/cpu.max", "50000 100000\n");
    assert_quota("\nnonsense\n0:\n", HUGE_VAL);
}

TEST(the_affinity_mask_limits_the_usable_cores) {
    cpu_set_t before, one;
    assert_int_equal(sched_getaffinity(0, sizeof before, &before), 0);
    assert_in_range(tq_usable_cores(), 1, CPU_COUNT(&before));
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(tq_usable_cores(), 1);
    assert_int_equal(sched_setaffinity(0, sizeof before, &before), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        IN_FOLDER(version_2_states_quota_and_period_in_one_file),
        IN_FOLDER(version_1_states_them_in_two),
        IN_FOLDER(the_tightest_of_nested_groups_counts),
        IN_FOLDER(a_container_has_its_own_group_as_the_root),
        IN_FOLDER(what_is_missing_or_garbled_sets_no_limit),
        cmocka_unit_test(the_affinity_mask_limits_the_usable_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
