/* Runs the kernel once on a copy of another process's memory, so that a build for another CPU can be emulated.
 *
 * Standard input is one image, in which pointers are offsets. Standard output is the hidden states, then the logits.
 */
#include <stdio.h>

#include "kernel.c"

typedef struct {
    Model *model;
    Linear *head;
    Block *blocks;
    Token *tokens;
    float *hidden;
    int64_t count, pointers, places[]; /* where the image's pointers lie */
} Job;

static _Alignas(64) char image[1 << 22];
static float a[1 << 17], b[1 << 17], spans[1 << 17];

int main(void) {
    Job *job = (Job *)image;
    if (!fread(image, 1, sizeof image, stdin)) return 1;
    for (int i = 0; i < job->pointers; i++) *(char **)(image + job->places[i]) += (uintptr_t)image;
    chai_forward(job->model, job->blocks, job->tokens, job->count, job->hidden, a, b, (Span *)spans, 2);
    chai_linear(job->head, job->count, job->hidden, (Span *)spans, a, 2);
    fwrite(job->hidden, sizeof(float), job->count * job->model->width, stdout);
    fwrite(a, sizeof(float), job->count * job->head->outputs, stdout);
    return 0;
}
