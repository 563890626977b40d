/* A serial library, which brings its own stand-in for MPI. */
int MPI_Init(int *count, char ***words) {
    return *count == 1 && *words ? 42 : 0;
}

int main(int count, char **words) {
    return MPI_Init(&count, &words) != 42;
}
