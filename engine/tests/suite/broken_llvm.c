// An LLVM that miscompiles. It is linked with a real one, which supplies all the other functions.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

typedef void *CopyToBuffer(const char *text, size_t length, const char *name);

// Turns each multiplication in a module's text into an addition.
void *LLVMCreateMemoryBufferWithMemoryRangeCopy(const char *text, size_t length, const char *name) {
    char *changed = strndup(text, length);
    for (char *found; (found = strstr(changed, "fmul"));) {
        memcpy(found, "fadd", 4);
    }
    CopyToBuffer *real = (CopyToBuffer *)dlsym(RTLD_NEXT, __func__);
    void *buffer = real(changed, length, name);
    free(changed);
    return buffer;
}
