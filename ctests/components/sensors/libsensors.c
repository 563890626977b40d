/* Prints each value of libsensors as the lmsensors component should give it. */
#include <assert.h>
#include <math.h>
#include <sensors/sensors.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void print_feature(const sensors_chip_name *chip, const sensors_feature *feature)
{
    char chip_name[100], *label = sensors_get_label(chip, feature);
    assert(label && sensors_snprintf_chip_name(chip_name, sizeof chip_name, chip) > 0);
    for (char *space; (space = strchr(label, ' '));)
        *space = '_';
    const sensors_subfeature *part;
    for (int next = 0; (part = sensors_get_all_subfeatures(chip, feature, &next));) {
        double value;
        assert(sensors_get_value(chip, part->number, &value) == 0);
        printf("%s.%s.%s %lld\n", chip_name, label, part->name, llround(1000 * value));
    }
    free(label);
}

int main(void)
{
    assert(sensors_init(fopen("/dev/null", "r")) == 0);
    const sensors_chip_name *chip;
    const sensors_feature *feature;
    for (int next_chip = 0; (chip = sensors_get_detected_chips(NULL, &next_chip));)
        for (int next = 0; (feature = sensors_get_features(chip, &next));)
            print_feature(chip, feature);
}
