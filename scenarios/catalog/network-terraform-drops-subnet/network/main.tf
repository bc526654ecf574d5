terraform {
  required_providers {
    azurerm = { source = "hashicorp/azurerm" }
  }
}

provider "azurerm" {
  features {}
}

# relapse sets these three.
variable "relapse_node_resource_group" { type = string }
variable "relapse_location" { type = string }
variable "relapse_tags" { type = map(string) }

# The address range of each subnet, by name.
variable "subnets" { type = map(string) }

# The subnets that are declared with the route table egress.
variable "routed" {
  type    = set(string)
  default = []
}

variable "owner" { type = string }

data "azurerm_route_table" "egress" {
  count               = length(var.routed) > 0 ? 1 : 0
  name                = "egress"
  resource_group_name = var.relapse_node_resource_group
}

resource "azurerm_virtual_network" "shared" {
  name                = "shared"
  resource_group_name = var.relapse_node_resource_group
  location            = var.relapse_location
  address_space       = ["10.100.0.0/16"]
  tags                = merge(var.relapse_tags, { owner = var.owner })

  dynamic "subnet" {
    for_each = var.subnets
    content {
      name             = subnet.key
      address_prefixes = [subnet.value]
      route_table_id   = contains(var.routed, subnet.key) ? data.azurerm_route_table.egress[0].id : null
    }
  }
}
