// SPDX-License-Identifier: MIT
/* Multiplies matrices until it is stopped, with a flaw that examples/spanlat.md finds. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/sdt.h>

/* Copies the columns of @b first, so that the inner loop reads memory in order. */
static void multiply(int n, const double *a, const double *b, double *product)
{
	double(*columns)[1024] = mmap(NULL, n * sizeof(*columns), PROT_READ | PROT_WRITE,
				      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (columns == MAP_FAILED)
		abort();
	for (int i = 0; i < n * n; i++)
		columns[i % n][i / n] = b[i];
	for (int i = 0; i < n * n; i++) {
		double sum = 0;

		for (int k = 0; k < n; k++)
			sum += a[i / n * n + k] * columns[i % n][k];
		product[i] = sum;
	}
	munmap(columns, n * sizeof(*columns));
}

int main(void)
{
	static double a[128 * 128], b[128 * 128], product[128 * 128];

	for (int i = 0; i < 128 * 128; i++)
		a[i] = b[i] = i;
	for (int n = 16;; n = n == 16 ? 128 : 16) {
		DTRACE_PROBE1(example, matmul__start, n);
		multiply(n, a, b, product);
		DTRACE_PROBE1(example, matmul__done, product);
	}
}
