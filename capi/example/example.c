// Compiles a shader, and prints what its pipeline layout needs. Given two stages, it links them instead.
//
//     example IN.spv OUT.spv [FLAG...]
//     example --link VERTEX.spv FRAGMENT.spv
//
// It is also valid C++.

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tepui.h>

// Returns the file's bytes, or null. What malloc gives is aligned for words.
static void *read_file(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    long length = file && fseek(file, 0, SEEK_END) == 0 ? ftell(file) : -1;
    void *bytes = length >= 0 && fseek(file, 0, SEEK_SET) == 0 ? malloc((size_t)length + 1) : NULL;
    *size = bytes ? fread(bytes, 1, (size_t)length, file) : 0;
    if (!bytes) perror(path);
    if (file) fclose(file);
    return bytes;
}

static bool write_file(const char *path, const TepuiOutput *output) {
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(output->bytes, 1, output->size, file) == output->size;
    if (file && fclose(file) != 0) written = false;
    if (!written) perror(path);
    return written;
}

static bool succeeded(const TepuiContext *context, TepuiStatus status) {
    if (status != TEPUI_STATUS_OK) fprintf(stderr, "error %d: %s\n", (int)status, tepui_context_message(context));
    return status == TEPUI_STATUS_OK;
}

static void print_layout(const TepuiReflection *reflection) {
    for (size_t i = 0; i < reflection->entry_point_count; i++) {
        const TepuiEntryPoint *entry = &reflection->entry_points[i];
        printf("entry %s: stage 0x%" PRIx32 ", %zu inputs\n", entry->name, entry->stage, entry->input_count);
        const TepuiPushConstantRange *range = entry->push_constant_range;
        if (range) printf("  push constants: %" PRIu64 " bytes at %" PRIu64 "\n", range->size, range->offset);
    }
    for (size_t i = 0; i < reflection->binding_count; i++) {
        const TepuiBinding *binding = &reflection->bindings[i];
        printf("binding %" PRIu32 ":%" PRIu32 " \"%s\": type %" PRIu32 "\n", binding->set, binding->binding,
               binding->name, binding->descriptor_type);
        for (size_t j = 0; binding->block && j < binding->block->member_count; j++) {
            const TepuiMember *member = &binding->block->members[j];
            printf("  %s: %s at %" PRIu32 "\n", member->name, member->layout->type_name, member->offset);
        }
    }
}

// A call that fails leaves its results null, and destroying null does nothing. So one exit serves every outcome.
static bool compile(TepuiContext *context, const char *input, const char *path, char **flags, size_t flag_count) {
    TepuiOptions *options = NULL;
    TepuiOutput *output = NULL;
    TepuiReflection *reflection = NULL;
    size_t size;
    uint32_t *words = (uint32_t *)read_file(input, &size);

    bool ok = words && succeeded(context, tepui_options_parse(context, (const char *const *)flags, flag_count, &options))
        && succeeded(context, tepui_compile_and_reflect(context, options, words, size / 4, &output, &reflection))
        && write_file(path, output);
    if (ok) print_layout(reflection);

    tepui_reflection_destroy(reflection);
    tepui_output_destroy(output);
    tepui_options_destroy(options);
    free(words);
    return ok;
}

// Reads a shader by way of the binary form, which is what a cache of shaders would store.
static bool load(TepuiContext *context, const TepuiOptions *options, const char *path, TepuiModule **module) {
    TepuiModule *first = NULL;
    TepuiOutput *cached = NULL;
    size_t size;
    void *bytes = read_file(path, &size);

    bool ok = bytes && succeeded(context, tepui_module_read(context, options, bytes, size, &first))
        && succeeded(context, tepui_module_write(context, first, TEPUI_FORMAT_BINARY_IR, &cached))
        && succeeded(context, tepui_module_read_trusted(context, cached->bytes, cached->size, module));

    tepui_output_destroy(cached);
    tepui_module_destroy(first);
    free(bytes);
    return ok;
}

// Links two stages, and prints each as SPIR-V assembly.
static bool link_stages(TepuiContext *context, char **paths) {
    TepuiOptions *options = NULL;
    TepuiModule *stages[2] = {NULL, NULL};

    bool ok = succeeded(context, tepui_options_create(context, &options))
        && load(context, options, paths[0], &stages[0]) && load(context, options, paths[1], &stages[1])
        && succeeded(context, tepui_link_stages(context, options, stages, 2));
    for (int i = 0; i < 2; i++) {
        TepuiOutput *text = NULL;
        ok = ok && succeeded(context, tepui_module_write(context, stages[i], TEPUI_FORMAT_SPIRV_ASSEMBLY, &text));
        if (ok) puts((const char *)text->bytes);
        tepui_output_destroy(text);
        tepui_module_destroy(stages[i]);
    }
    tepui_options_destroy(options);
    return ok;
}

int main(int argc, char **argv) {
    bool links = argc > 1 && strcmp(argv[1], "--link") == 0;
    if (links ? argc != 4 : argc < 3) {
        fprintf(stderr, "Usage: example IN.spv OUT.spv [FLAG...]\n       example --link VERTEX.spv FRAGMENT.spv\n");
        return 2;
    }
    TepuiContext *context;
    if (tepui_context_create(&context) != TEPUI_STATUS_OK) return 1;
    bool ok = links ? link_stages(context, argv + 2) : compile(context, argv[1], argv[2], argv + 3, (size_t)argc - 3);
    tepui_context_destroy(context);
    return ok ? 0 : 1;
}
