/* docs/ops.md ends with a table made from the op table. This writes the page as it should be. */
#include "kernels/table.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>

static const char heading[] = "## Reference\n";

static void write_signature(FILE *out, const tq_op *op) {
    fprintf(out, "`%s%s(", op->outputs == TQ_ANY_OUTPUTS ? "a, ... = " : "", op->name);
    for (int i = 0; i < TQ_MAX_PARAMS && op->params[i].name; i++) {
        const tq_param *param = &op->params[i];
        const char *mark = param->kind == TQ_PARAM_TENSORS ? "..." : param->optional ? "=" : "";
        fprintf(out, "%s%s%s", i ? ", " : "", param->name, mark);
    }
    fputs(")`", out);
}

static void write_reference(FILE *out) {
    fprintf(out, "%s\n| Op | Gives or does |\n| --- | --- |\n", heading);
    for (const tq_op *const *op = tq_built_in_ops; *op; op++) {
        fputs("| ", out);
        write_signature(out, *op);
        fputs(" | ", out);
        for (const char *letter = (*op)->summary; *letter; letter++)
            fprintf(out, "%s%c", *letter == '|' ? "\\" : "", *letter);
        fputs((*op)->in_place ? " As a statement it sets `x`. |\n" : " |\n", out);
    }
}

TEST(the_reference_is_current) {
    char *page = NULL, *current, path[4096];
    size_t size = 0;
    FILE *file = fopen("docs/ops.md", "re");
    assert_non_null(file);
    assert_true(getdelim(&page, &size, '\0', file) > 0);
    fclose(file);
    const char *reference = strstr(page, heading);
    assert_non_null(reference);

    FILE *out = open_memstream(&current, &size);
    fwrite(page, 1, (size_t)(reference - page), out);
    write_reference(out);
    fclose(out);
    if (strcmp(page, current) != 0) {
        snprintf(path, sizeof path, "%s/ops.md", getenv("TENQ_BUILD") ?: "build");
        assert_non_null(file = fopen(path, "we"));
        fputs(current, file);
        fclose(file);
        fail_msg("the op table has changed: cp %s docs/ops.md", path);
    }
    free(current);
    free(page);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_reference_is_current),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
