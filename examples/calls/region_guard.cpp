// Both regions end, although an exception leaves their scopes.
#include <iostream>
#include <papi.hpp>
#include <stdexcept>
#include <string>

static void step(int number)
{
    papi::region guard("step " + std::to_string(number));
    if (number == 2)
        throw std::runtime_error("diverged");
}

int main()
{
    try {
        papi::region guard("solve");
        if (guard.status() != PAPI_OK)
            PAPI_perror("solve is not measured");
        for (int number = 0; number < 10; number++)
            step(number);
    } catch (const std::exception &error) {
        std::cout << error.what() << '\n';
    }
}
