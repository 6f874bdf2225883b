/* Prints each VGF's resources through the C API alone, or why it was refused. It also links libvgf's static form. */
#include <mlworkloadlib/c_api.h>
#include <stdio.h>
#include <string.h>
#include <vgf/logging.h>

int main(int argc, char **argv) {
    if (scoria_vgf_take_error()) return 1;
    for (int i = 1; i < argc; i++) {
        const scoria_workload *workload = scoria_workload_from_file((scoria_workload_text){argv[i], strlen(argv[i])});
        if (!workload) printf("refused %s", scoria_workload_take_error() + strlen(argv[i]));
        scoria_workload_resource_info info;
        for (uint32_t k = 0; k < scoria_workload_get_counts(workload).resources; k++) {
            if (!scoria_workload_get_resource(workload, k, &info)) return 1;
            printf("%.*s=%llu ", (int)info.name.size, info.name.data, (unsigned long long)info.requirements.byte_size);
        }
        /* The end of each file's text, which may itself hold line breaks. */
        putchar('\0');
        scoria_workload_release(workload);
    }
}
